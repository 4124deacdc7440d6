package modeltest

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

const expired = `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 410, "reason": "Expired"}`

// watches are the operator's watches, by resource.
type watches struct {
	mu         sync.Mutex
	byResource map[string]*watchFaults
}

type watchFaults struct {
	lag time.Duration
	// expires says that the next attempt to watch is refused, so that the operator has to list.
	expires bool
	breaks  []context.CancelFunc
}

func (w *watches) edit(resource string, edit func(*watchFaults)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byResource == nil {
		w.byResource = map[string]*watchFaults{}
	}
	if w.byResource[resource] == nil {
		w.byResource[resource] = &watchFaults{}
	}
	edit(w.byResource[resource])
}

func (w *watches) setLag(resource string, lag time.Duration) {
	w.edit(resource, func(f *watchFaults) { f.lag = lag })
}

// cut ends the open watches of a resource. The events that they have not delivered are lost.
func (w *watches) cut(resource string, expires bool) {
	w.edit(resource, func(f *watchFaults) {
		for _, cancel := range f.breaks {
			cancel()
		}
		f.breaks, f.expires = nil, expires
	})
}

func (w *watches) open(resource string, request *http.Request, next http.RoundTripper) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	var refused bool
	w.edit(resource, func(f *watchFaults) {
		refused, f.expires = f.expires, false
		f.breaks = append(f.breaks, cancel)
	})
	if refused {
		return answer(http.StatusGone, expired), nil
	}
	response, err := next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	chunks := make(chan chunk, 1024)
	reader, writer := io.Pipe()
	go w.receive(ctx, resource, response.Body, chunks)
	go deliver(ctx, chunks, writer)
	response.Body = watchBody{reader, cancel}
	return response, nil
}

// A chunk is a piece of a watch's stream, and the time at which the operator gets it.
type chunk struct {
	data []byte
	due  time.Time
}

func (w *watches) receive(ctx context.Context, resource string, body io.ReadCloser, chunks chan<- chunk) {
	defer close(chunks)
	defer body.Close()
	buffer := make([]byte, 16<<10)
	for ended := false; !ended; {
		n, err := body.Read(buffer)
		received := chunk{data: append([]byte(nil), buffer[:n]...)}
		w.edit(resource, func(f *watchFaults) { received.due = time.Now().Add(f.lag) })
		select {
		case chunks <- received:
			ended = err != nil
		case <-ctx.Done():
			return
		}
	}
}

func deliver(ctx context.Context, chunks <-chan chunk, to *io.PipeWriter) {
	defer to.Close()
	for next := range chunks {
		time.Sleep(time.Until(next.due))
		if ctx.Err() != nil {
			return
		}
		_, _ = to.Write(next.data) // It fails only once the reader is closed, which also ends ctx.
	}
}

type watchBody struct {
	*io.PipeReader
	cancel context.CancelFunc
}

func (b watchBody) Close() error {
	b.cancel()
	return b.PipeReader.Close()
}
