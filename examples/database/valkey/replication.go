package valkey

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"
)

const (
	// maxSilence is for how many seconds a replica may not have heard from a living primary, which pings every second.
	maxSilence = 2
	// catchUpLimit is for how long a handover pauses writes, while the successor catches up.
	catchUpLimit = 5 * time.Second
)

// State is what a server says about its part in replication. The zero State is a server that says nothing.
type State struct {
	IsPrimary bool
	// HandingOver is true while a handover that the server began is under way.
	HandingOver bool
	// Source is the host that a replica is told to copy. Linked is true if it is in sync with that host, and hears it.
	Source string
	Linked bool
	// Offset says how much of a primary's writes a replica has. It is 0 unless the replica has been
	// in sync since it started, because the data on its disk can be of any age.
	Offset int64
}

// State asks the server. A server that is loading its data can do nothing yet, which is an error.
func (s Server) State(ctx context.Context) (State, error) {
	text, err := s.Do(ctx, "INFO", "replication", "persistence").Text()
	if err != nil {
		return State{}, err
	}
	info := map[string]string{}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[key] = value
	}
	if info["loading"] != "0" {
		return State{}, errors.New("it is loading its data")
	}
	number := func(key string) int64 {
		n, _ := strconv.ParseInt(info[key], 10, 64) // Each role has only some of the keys.
		return n
	}
	state := State{
		IsPrimary:   info["role"] == "master",
		HandingOver: info["master_failover_state"] != "no-failover",
		Source:      info["master_host"],
		Linked:      info["master_link_status"] == "up" && number("master_last_io_seconds_ago") <= maxSilence,
	}
	if neverLinked := number("master_link_down_since_seconds") < 0; !neverLinked {
		state.Offset = number("slave_repl_offset")
	}
	return state, nil
}

// Promote makes the server a primary.
func (s Server) Promote(ctx context.Context) error { return s.Do(ctx, "REPLICAOF", "NO", "ONE").Err() }

// Follow makes the server a replica, whose data gives way to the primary's.
func (s Server) Follow(ctx context.Context, primary Server) error {
	return s.Do(ctx, "REPLICAOF", primary.Host, Port).Err()
}

// HandOver has a primary and one of its replicas swap roles. Writes pause until the replica has them all.
func (s Server) HandOver(ctx context.Context, successor Server) error {
	err := s.Do(ctx, "FAILOVER", "TO", successor.Host, Port, "TIMEOUT", catchUpLimit.Milliseconds()).Err()
	if err != nil {
		return err
	}
	return s.EndHandover(ctx)
}

// EndHandover waits for a handover to end. It aborts a handover that does not, as when the successor has died.
func (s Server) EndHandover(ctx context.Context) error {
	for deadline := time.Now().Add(2 * catchUpLimit); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		state, err := s.State(ctx)
		if err != nil || !state.HandingOver {
			return err
		}
	}
	return s.Do(ctx, "FAILOVER", "ABORT").Err()
}
