#!/bin/sh
# Stands in for `apt-get -y upgrade`.
if [ -e "out/$1.broken" ]; then
    echo "no space left on device" >&2
    exit 1
fi
sleep 1
date >> "out/$1.patched"
echo "patched"
