#!/bin/sh
# Every line of the price list must be a name and a number.
! grep -vE '^[a-z]+ [0-9]+$' prices.txt
