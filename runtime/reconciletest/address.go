package reconciletest

import (
	"net"
	"net/netip"
	"testing"
)

const loopback = "127.0.0.1"

// ReserveAddress returns an address on loopback for a server that starts later. Until a server listens there,
// connections are refused. The kernel gives the port to no other listener or client before the test ends.
func ReserveAddress(t testing.TB) netip.AddrPort {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
	require(t, err)
	defer listener.Close()
	address := listener.Addr().(*net.TCPAddr)

	// An accepted connection keeps the port in use after its listener has closed.
	// A Go server can still listen on the port, since it sets SO_REUSEADDR.
	dialed, err := net.DialTCP("tcp", nil, address)
	require(t, err)
	t.Cleanup(func() { _ = dialed.Close() })
	accepted, err := listener.Accept()
	require(t, err)
	t.Cleanup(func() { _ = accepted.Close() })
	return address.AddrPort()
}
