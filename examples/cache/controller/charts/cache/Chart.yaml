apiVersion: v2
name: cache
description: A Valkey server with a password
version: 1.0.0
appVersion: "8.1"
