// Package applymock has a gomock mock of [apply.Interface], for testing a handler without a server.
package applymock
