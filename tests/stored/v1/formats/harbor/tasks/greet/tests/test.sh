#!/bin/bash
if grep -x hello /app/greeting; then
  echo 1 > /logs/verifier/reward.txt
else
  echo 0 > /logs/verifier/reward.txt
fi
