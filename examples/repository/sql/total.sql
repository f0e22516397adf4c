SELECT coalesce(sum(amount), 0) FROM orders WHERE region = :region AND days_ago < :days
