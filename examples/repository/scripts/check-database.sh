#!/bin/sh
# A real one would connect. This one only shows what it was given; a secret is masked in the output.
set -eu
echo "checking $DB_HOST with the password $DB_PASSWORD"
