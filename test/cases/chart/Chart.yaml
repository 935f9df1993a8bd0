apiVersion: v2
name: apps
description: A workload and its headless Service for each entry of the apps value, shaped as in charts for databases and brokers.
version: 1.0.0
