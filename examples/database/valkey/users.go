package valkey

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// A User may read, and perhaps write, the keys that match a pattern.
type User struct {
	Password, Keys string
	ReadOnly       bool
}

// commands returns the user's rules for commands, in the form in which a server reports them.
func (u User) commands() string {
	if u.ReadOnly {
		return "-@all +@connection +@read -@dangerous"
	}
	return "-@all +@connection +@read +@write +@transaction -@dangerous"
}

func (u User) hash() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(u.Password))) }

// Servers are the servers of one database. Valkey neither replicates users nor stores them, so each is told.
type Servers []Server

// CheckUser reports whether any server has the user, and whether all have it as it is wanted. A server that does not
// answer is an error only once the others are up to date: a dead primary must not keep the user from its successor.
func (servers Servers) CheckUser(ctx context.Context, name string, want User) (exists, upToDate bool, _ error) {
	var errs []error
	upToDate = true
	for _, s := range servers {
		reply, err := s.Do(ctx, "ACL", "GETUSER", name).Result()
		if err != nil && !errors.Is(err, redis.Nil) {
			errs = append(errs, err)
			continue
		}
		have, found := reply.(map[any]any)
		exists, upToDate = exists || found, upToDate && want.matches(have)
	}
	if !upToDate {
		return exists, false, nil
	}
	return exists, true, errors.Join(errs...)
}

func (u User) matches(have map[any]any) bool {
	flags, _ := have["flags"].([]any)
	passwords, _ := have["passwords"].([]any)
	selectors, _ := have["selectors"].([]any)
	return slices.Contains(flags, "on") && slices.Equal(passwords, []any{u.hash()}) && len(selectors) == 0 &&
		have["commands"] == u.commands() && have["keys"] == "~"+u.Keys && have["channels"] == ""
}

// PutUser creates or replaces a user. Its connections stay open.
func (servers Servers) PutUser(ctx context.Context, name string, want User) error {
	command := []any{"ACL", "SETUSER", name, "reset", "resetchannels", "on", "#" + want.hash(), "~" + want.Keys}
	for rule := range strings.FieldsSeq(want.commands()) {
		command = append(command, rule)
	}
	return servers.do(ctx, command...)
}

// DeleteUser deletes a user, if it exists, and closes its connections.
func (servers Servers) DeleteUser(ctx context.Context, name string) error {
	return servers.do(ctx, "ACL", "DELUSER", name)
}

func (servers Servers) do(ctx context.Context, command ...any) error {
	var errs []error
	for _, s := range servers {
		errs = append(errs, s.Do(ctx, command...).Err())
	}
	return errors.Join(errs...)
}
