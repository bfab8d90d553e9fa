#!/bin/bash
if gunzip -c /app/sorted.gz | diff - /tests/expected; then
  echo 1 > /logs/verifier/reward.txt
else
  echo 0 > /logs/verifier/reward.txt
fi
