#!/bin/bash
gzip /app/sorted
