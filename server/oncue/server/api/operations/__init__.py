"""One function for each call of the API: it authorises the caller, then uses the engine or the store."""
