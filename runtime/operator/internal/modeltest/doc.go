// Package modeltest has one seeded test of a declared controller with every feature on at once, because
// faults hide where features meet. Each seed is a world: a namespace with a few owners, in which users and
// failures take random steps while the operator runs.
//
//	operator_test.go    the operator under test, and its builds
//	outside_test.go     the system outside the cluster that it acts on
//	process_test.go     its process, which can die, and watches_test.go its watches, which can lag and break
//	world_test.go       the world, and what its users have asked for
//	steps_test.go       the random steps, with owners_test.go for the steps that write a Widget
//	history_test.go     every version of every object, in the order of the writes
//	invariants_test.go  what must hold throughout that history, with pacing_test.go for the limit on rollouts
//	goal_test.go        what must hold once the troubles are mended
//	plan_test.go        what must hold of the plan before each build
package modeltest
