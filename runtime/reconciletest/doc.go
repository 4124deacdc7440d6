// Package reconciletest tests reconcilers against a real control plane.
//
// [Start] gives a test its own [Cluster], and [Shared] gives one to a whole
// package. [User.Run] starts a [Manager] on it, which records its requests.
// [Manager.Converges] asserts that a reconciler reaches a state and then sends
// nothing more, and [FailEachWrite] repeats a test with each write failing in turn.
//
// The binaries are looked for in the folder named by KUBEBUILDER_ASSETS. A test
// that needs a missing one is skipped, or fails if CI is "true". The control plane
// listens on loopback, and no kubeconfig of the user's is ever read. It needs a
// POSIX shell, which ends the binaries however the test process ends.
package reconciletest
