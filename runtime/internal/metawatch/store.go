package metawatch

import "k8s.io/apimachinery/pkg/types"

// A store is the side of a Watch that its reflector writes to.
type store struct{ *Watch }

func (s store) Add(item any) error { return s.Update(item) }

func (s store) Update(item any) error {
	s.set(stateOf(item))
	return nil
}

func (s store) Delete(item any) error {
	key, _ := stateOf(item)
	s.set(key, State{})
	return nil
}

func (s store) set(key types.NamespacedName, state State) {
	s.mu.Lock()
	change := Change{Key: key, Before: s.states[key], After: state}
	if state.Exists() {
		s.states[key] = state
	} else {
		delete(s.states, key)
	}
	listeners := s.listeners
	s.mu.Unlock()

	for _, listener := range listeners {
		listener.Changed(change)
	}
}

// Replace takes a new list as the truth, also if its versions are older, as after a restore of etcd.
func (s store) Replace(items []any, _ string) error {
	listed := make(map[types.NamespacedName]State, len(items))
	for _, item := range items {
		key, state := stateOf(item)
		listed[key] = state
	}
	s.mu.Lock()
	before, listeners := s.states, s.listeners
	s.states = listed
	s.mu.Unlock()

	if before == nil {
		return nil
	}
	changes := differences(before, listed) // Only this goroutine changes the states.
	for _, listener := range listeners {
		for _, change := range changes {
			listener.Changed(change)
		}
		if listener.Relisted != nil {
			listener.Relisted()
		}
	}
	return nil
}

func (store) Resync() error { return nil }
