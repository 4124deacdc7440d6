package modeltest

import (
	"context"
	"maps"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// strangersAccount exists before the operator starts.
const strangersAccount = "taken"

// An account is a resource in the outside system. A stranger's has no owner.
type account struct {
	owner  types.UID
	grants string
}

// An outside stands in for a system outside the cluster. It fails the test at a write that does harm.
type outside struct {
	t *testing.T

	mu       sync.Mutex
	accounts map[string]account
	// needed are the names that must not be deleted.
	needed  sets.Set[string]
	corrupt sets.Set[types.UID]
}

func newOutside(t *testing.T) *outside {
	return &outside{
		t:        t,
		accounts: map[string]account{strangersAccount: {}},
		needed:   sets.New(strangersAccount),
		corrupt:  sets.New[types.UID](),
	}
}

func (o *outside) locked(do func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	do()
}

func (o *outside) need(name string) { o.locked(func() { o.needed.Insert(name) }) }

func (o *outside) giveUp(name string) {
	if name != strangersAccount {
		o.locked(func() { o.needed.Delete(name) })
	}
}

func (o *outside) corruptPod(uid types.UID) { o.locked(func() { o.corrupt.Insert(uid) }) }

func (o *outside) isCorrupt(pod types.UID) (corrupt bool) {
	o.locked(func() { corrupt = o.corrupt.Has(pod) })
	return corrupt
}

func (o *outside) snapshot() (accounts map[string]account) {
	o.locked(func() { accounts = maps.Clone(o.accounts) })
	return accounts
}

// An outsideClient is how one process of the operator reaches the outside system.
type outsideClient struct {
	*outside
	process *process
}

func (c outsideClient) check(_ context.Context, name string, want account) (exists, upToDate bool, _ error) {
	got, exists := c.snapshot()[name]
	return exists, got == want, nil
}

func (c outsideClient) put(_ context.Context, name string, want account) error {
	return c.write(name, func() {
		if got, exists := c.accounts[name]; exists && got.owner != want.owner {
			c.t.Errorf("the account %s is overwritten, although it is a stranger's", name)
		}
		c.accounts[name] = want
	})
}

func (c outsideClient) delete(_ context.Context, name string) error {
	return c.write(name, func() {
		if c.needed.Has(name) {
			c.t.Errorf("the account %s is deleted, although it is needed", name)
		}
		delete(c.accounts, name)
	})
}

func (c outsideClient) write(name string, change func()) error {
	return c.process.write(func() (*key, error) {
		c.locked(change)
		return &key{accounts, name}, nil
	})
}
