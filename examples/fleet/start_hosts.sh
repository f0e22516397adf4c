#!/bin/sh
# Starts twenty agents, web-01 to web-20, and stops them when this script is stopped.
cd "$(dirname "$0")" || exit
mkdir -p out
agents=""
for number in $(seq -w 1 20); do
    oncue agent --name "web-$number" --queue web --label role=web --state-dir "out/web-$number" &
    agents="$agents $!"
done
trap 'kill $agents 2>/dev/null; wait' INT TERM
wait
