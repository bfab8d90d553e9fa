#!/bin/bash
cut -d ' ' -f 2 /app/server.log | grep -cx ERROR > /app/count
