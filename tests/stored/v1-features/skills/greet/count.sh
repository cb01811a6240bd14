#!/bin/sh
wc -w hello.txt
