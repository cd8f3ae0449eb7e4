// Package load generates traffic for benchmarks: over MS-MQQB sessions or through the HTTP API.
package load

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// Sender sends copies of one message. It is not safe for concurrent use.
type Sender interface {
	// Stream sends n messages as fast as they are taken, and returns when all are confirmed.
	Stream(ctx context.Context, n int) error
	// Step sends n messages, each after the one before is confirmed, and returns how long each took.
	Step(ctx context.Context, n int) (Latencies, error)
}

// Body returns size letters and digits: one line of text that does not compress away.
func Body(size int) []byte {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	body := make([]byte, size)
	for i := range body {
		body[i] = alphabet[rand.IntN(len(alphabet))]
	}
	return body
}

// Latencies are the times of single operations.
type Latencies []time.Duration

// Percentile returns the time that p percent do not exceed, by nearest rank. It sorts l, which must not be empty.
func (l Latencies) Percentile(p float64) time.Duration {
	slices.Sort(l)
	return l[max(int(math.Ceil(p*float64(len(l))/100)), 1)-1]
}

// Repeat times n calls of f.
func Repeat(n int, f func() error) (Latencies, error) {
	times := make(Latencies, n)
	for i := range times {
		began := time.Now()
		if err := f(); err != nil {
			return nil, err
		}
		times[i] = time.Since(began)
	}
	return times, nil
}

// Together runs the jobs at once and returns how long the last took. The first error stops the others.
func Together(ctx context.Context, jobs ...func(context.Context) error) (time.Duration, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var group sync.WaitGroup
	began := time.Now()
	for _, job := range jobs {
		group.Go(func() {
			if err := job(ctx); err != nil {
				stop(err)
			}
		})
	}
	group.Wait()
	return time.Since(began), context.Cause(ctx)
}
