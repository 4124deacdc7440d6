package reconciletest

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

const (
	refused    = "refused"
	answerLost = "answer lost"
	// maxWrites stops FailEachWrite on a scenario that never stops writing.
	maxWrites = 200
)

// FailEachWrite runs scenario as a subtest for each write that it makes, twice: once
// with that write refused, and once with it carried out but its answer lost. Either
// way the manager sees an internal server error. It stops at the first subtest that
// fails, or after a subtest in which there was no write left to fail.
//
// The scenario starts from fresh objects, gives fault to [User.Run], and asserts
// the outcome. It must not call t.Parallel.
func FailEachWrite(t *testing.T, scenario func(t *testing.T, fault Option)) {
	t.Helper()
	for n := int64(1); n <= maxWrites; n++ {
		for _, how := range []string{refused, answerLost} {
			f := &fault{nth: n, how: how}
			var started, finished bool
			t.Run(fmt.Sprintf("write %d %s", n, how), func(t *testing.T) {
				started = true
				f.log = t.Logf
				scenario(t, Intercept(f.intercept))
				finished = true
			})
			switch writes := f.writes.Load(); {
			case !started: // Left out by -run.
			case !finished || t.Failed():
				return
			case writes == 0:
				t.Fatal("the scenario made no write: does it give fault to Run?")
			case writes < n:
				return
			case n == maxWrites:
				t.Fatalf("the scenario makes more than %d writes", maxWrites)
			}
		}
	}
}

type fault struct {
	nth    int64
	how    string
	log    func(format string, args ...any)
	writes atomic.Int64
}

func (f *fault) intercept(r Request, send func() (*http.Response, error)) (*http.Response, error) {
	if r.Class != Write || f.writes.Add(1) != f.nth {
		return send()
	}
	f.log("%s: %s", f.how, r)
	if f.how == answerLost {
		response, err := send()
		if err != nil {
			return nil, err
		}
		_ = response.Body.Close()
	}
	return ServerError(), nil
}

// ServerError returns an internal server error for an [Interceptor] to answer with.
func ServerError() *http.Response {
	const body = `{"kind":"Status","apiVersion":"v1","status":"Failure","code":500,` +
		`"reason":"InternalError","message":"injected failure"}`
	return &http.Response{
		StatusCode: http.StatusInternalServerError,
		Header:     http.Header{"Content-Type": {"application/json"}},
		Body:       io.NopCloser(strings.NewReader(body)),
	}
}
