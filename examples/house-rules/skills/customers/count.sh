#!/bin/sh
cat private/*.csv | wc -l
