image: valkey/valkey:8.1-alpine
# The least recently used keys are evicted past this.
maxMemory: 64mb
