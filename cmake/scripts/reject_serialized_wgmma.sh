#!/usr/bin/env bash
# Runs an nvcc command and fails if ptxas serialized wgmma instructions. That ruins a kernel's
# speed, but ptxas only prints a notice, which no flag turns into an error.
output=$("$@" 2>&1)
status=$?
[[ -z $output ]] || echo "$output" >&2
if [[ $output == *wgmma*serialized* ]]; then
  echo "error: ptxas serialized wgmma instructions; its notice above says why" >&2
  exit 1
fi
exit $status
