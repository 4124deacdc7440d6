// Package valkey says to one Valkey server what the operator has to say. It knows nothing of Kubernetes.
package valkey

import (
	"context"
	"net"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// Port is where every server listens.
const Port = 6379

// timeout is how long a server may take to accept a connection, or to answer.
const timeout = 2 * time.Second

// The client would log each failure to connect, beside returning it.
func init() { logging.Disable() }

// A Server is an address and the credentials for it. The user may be left out, for "default".
type Server struct{ Host, User, Password string }

// Connect returns a client that does not retry. The caller must close it.
func (s Server) Connect() *redis.Client {
	return redis.NewClient(&redis.Options{
		Addr:     net.JoinHostPort(s.Host, strconv.Itoa(Port)),
		Username: s.User,
		Password: s.Password,

		DialTimeout:           timeout,
		ReadTimeout:           timeout,
		ContextTimeoutEnabled: true,
		DialerRetries:         1,
		MaxRetries:            -1,

		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
}

// Do sends one command on a connection of its own, so that nothing is kept for a pod that has gone.
func (s Server) Do(ctx context.Context, command ...any) *redis.Cmd {
	client := s.Connect()
	defer client.Close()
	return client.Do(ctx, command...)
}

// IsRefusal reports whether err says that a server does not accept the password.
func IsRefusal(err error) bool { return redis.IsAuthError(err) }
