#!/bin/sh
echo bonjour >hello.txt; echo greeted-ok
