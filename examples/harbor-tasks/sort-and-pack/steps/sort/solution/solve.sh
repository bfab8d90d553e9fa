#!/bin/bash
sort -nu /app/numbers > /app/sorted
