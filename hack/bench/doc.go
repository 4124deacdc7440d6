// Package bench measures the product beside its peers on one API server, and tries
// each on the same safety cases. hack/bench.sh runs it. It is a module of its own to
// keep the peers out of users' module graphs.
//
// Each benchmark does its own timing and prints a table, so it runs with -benchtime 1x.
// With -record, each table that docs/performance.md shows also replaces its predecessor there.
package bench
