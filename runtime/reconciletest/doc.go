// Package reconciletest tests reconcilers against a real control plane.
//
// [Start] gives a test its own [Cluster], and [Shared] gives one to a whole
// package. [User.Run] starts a [Manager] on it, which records its requests.
// [Manager.Converges] asserts that a reconciler reaches a state and then sends
// nothing more, and [FailEachWrite] repeats a test with each write failing in turn.
//
// The binaries come from the folder that KUBEBUILDER_ASSETS names. If that is not set,
// they come from setup-envtest's folder, and are downloaded into it if need be. A test
// that cannot get one fails with the command to run; with -short it is skipped, and
// nothing is downloaded.
//
// The control plane listens on loopback, and no kubeconfig of the user's is ever read.
// It needs a POSIX shell, which ends the binaries however the test process ends.
package reconciletest
