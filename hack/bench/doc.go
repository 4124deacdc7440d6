// Package bench times the applier beside its peers on a real API server. It is a
// module of its own to keep those out of users' module graphs.
package bench
