package reconciletest_test

import (
	"errors"
	"net"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestReservedAddressRefusesConnectionsUntilAServerListens(t *testing.T) {
	address := reconciletest.ReserveAddress(t).String()
	_, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	if !errors.Is(err, syscall.ECONNREFUSED) {
		t.Fatalf("connecting to %s: %v, want a refusal", address, err)
	}

	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	must(t, err)
	defer listener.Close()
	connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	must(t, err)
	must(t, connection.Close())
}

func TestReservedAddressIsGivenToNoOtherListener(t *testing.T) {
	reserved := sets.New[string]()
	for range 100 {
		reserved.Insert(reconciletest.ReserveAddress(t).String())
	}
	for range 2000 {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		must(t, err)
		must(t, listener.Close())
		if reserved.Has(listener.Addr().String()) {
			t.Fatalf("another listener got %s", listener.Addr())
		}
	}
}
