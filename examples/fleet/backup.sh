#!/bin/sh
# Stands in for a long backup.
for block in $(seq 600); do
    echo "block $block of 600"
    [ -e out/hurry ] || sleep 1
done
