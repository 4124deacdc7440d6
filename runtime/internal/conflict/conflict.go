// Package conflict retries a write that was decided on an outdated read.
package conflict

// Retry calls try up to attempts times, and at least once. After a failure that
// isStale accepts, it calls refresh and tries again without a pause. It returns
// the last error of try, or the error of a refresh that failed.
//
// isStale is never called with nil, and no refresh follows the last attempt.
func Retry(attempts int, try func() error, isStale func(error) bool, refresh func() error) error {
	for attempt := 1; ; attempt++ {
		if err := try(); err == nil || attempt >= attempts || !isStale(err) {
			return err
		}
		if err := refresh(); err != nil {
			return err
		}
	}
}
