// Package retry holds the error with which a handler says that it has neither finished nor failed.
package retry

import (
	"errors"
	"time"
)

// After returns an error that asks for another call after delay.
func After(delay time.Duration) error { return afterError(delay) }

type afterError time.Duration

func (e afterError) Error() string { return "not finished: retry after " + time.Duration(e).String() }

// Delay returns the delay that err asks for, if it says nothing else.
func Delay(err error) (delay time.Duration, asked bool) {
	for ; err != nil; err = errors.Unwrap(err) {
		if after, ok := err.(afterError); ok { //nolint:errorlint // errors.As would also look inside joined errors.
			return time.Duration(after), true
		}
	}
	return 0, false
}
