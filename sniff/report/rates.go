package report

import "time"

const maxBuckets = 100

// rates counts messages in buckets of time, which double in width whenever they run out.
type rates struct {
	Start       time.Time `json:"start"`
	StepSeconds float64   `json:"step_seconds"`
	Messages    []int64   `json:"messages"`
	Bytes       []int64   `json:"bytes"`

	step time.Duration
}

func (r *rates) add(at time.Time, size int) {
	i := r.bucket(at)
	r.Messages[i]++
	r.Bytes[i] += int64(size)
}

func (r *rates) bucket(at time.Time) int {
	if r.step == 0 {
		r.Start, r.step = at, time.Second/512 // Doubling leads to whole seconds.
	}
	elapsed := max(at.Sub(r.Start), 0)
	for elapsed/r.step >= maxBuckets {
		r.step, r.Messages, r.Bytes = 2*r.step, halve(r.Messages), halve(r.Bytes)
	}
	i := int(elapsed / r.step)
	for len(r.Messages) <= i {
		r.Messages, r.Bytes = append(r.Messages, 0), append(r.Bytes, 0)
	}
	return i
}

func halve(buckets []int64) []int64 {
	halved := make([]int64, (len(buckets)+1)/2)
	for i, n := range buckets {
		halved[i/2] += n
	}
	return halved
}

// until returns the buckets, with empty ones up to the end of the capture.
func (r *rates) until(end time.Time) rates {
	r.bucket(end)
	r.StepSeconds = r.step.Seconds()
	return *r
}
