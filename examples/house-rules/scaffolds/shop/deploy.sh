#!/bin/sh
echo "deployed to ${1:?name an environment}"
