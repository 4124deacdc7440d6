package deepcopy

import (
	"errors"
	"strings"
	"sync"

	"k8s.io/klog/v2"
)

// klogMutex guards klog's settings, which belong to the whole process.
var klogMutex sync.Mutex

type fatalExit struct{}

// catchFatal calls f with klog silenced, and turns a klog.Fatal, which is how
// k8s.io/code-generator reports bad input, into an error.
func catchFatal(f func() error) (err error) {
	klogMutex.Lock()
	defer klogMutex.Unlock()
	defer klog.CaptureState().Restore()
	defer func(exit func(int)) { klog.OsExit = exit }(klog.OsExit)

	var lastLine string
	klog.SetLoggerWithOptions(klog.Logger{}, klog.WriteKlogBuffer(func(line []byte) { lastLine = string(line) }))
	klog.OsExit = func(int) { panic(fatalExit{}) }
	defer func() {
		switch cause := recover(); cause {
		case nil:
		case fatalExit{}:
			_, message, _ := strings.Cut(lastLine, "] ") // It follows the time and klog's caller.
			err = errors.New(strings.TrimRight(message, ".\n"))
		default:
			panic(cause)
		}
	}()
	return f()
}
