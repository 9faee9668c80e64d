#!/usr/bin/env bash
# Stands for the old ContextGuard script.
