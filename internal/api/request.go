package api

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/msmq/msmq/packet"
)

// query reads a request's parameters, and remembers the first that was wrong.
type query struct {
	url.Values
	err error
}

// parseQuery refuses unknown and repeated parameters, since a misspelt selector would pick other messages.
func parseQuery(raw string, known []string) (query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return query{}, errInvalid.because("the query must be percent-encoded: %v", err)
	}
	for name, list := range values {
		if !slices.Contains(known, name) {
			return query{}, errInvalid.because("unknown parameter %q; this route takes %s", name, cmp.Or(strings.Join(known, ", "), "none"))
		}
		if len(list) > 1 {
			return query{}, errInvalid.because("parameter %s is given %d times", name, len(list))
		}
	}
	return query{Values: values}, nil
}

func (q *query) fail(name, want string) {
	if q.err == nil {
		q.err = errInvalid.because("parameter %s is %q, but must be %s", name, q.Get(name), want)
	}
}

func (q *query) number(name string, fallback, least, most uint64) uint64 {
	if !q.Has(name) {
		return fallback
	}
	n, err := strconv.ParseUint(q.Get(name), 10, 64)
	if err != nil || n < least || n > most {
		q.fail(name, "a number from "+strconv.FormatUint(least, 10)+" to "+strconv.FormatUint(most, 10))
	}
	return n
}

func (q *query) count(name string, fallback, most int) int {
	return int(q.number(name, uint64(fallback), 1, uint64(most)))
}

func (q *query) flag(name string) bool {
	set, err := strconv.ParseBool(q.Get(name))
	if err != nil && q.Has(name) {
		q.fail(name, "true or false")
	}
	return set
}

// duration reads "90s" or "1m30s", or a plain number as seconds.
func (q *query) duration(name string, fallback, least, most time.Duration) time.Duration {
	if !q.Has(name) {
		return fallback
	}
	text := q.Get(name)
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < least || d > most {
		q.fail(name, "a duration such as 30s, from "+least.String()+" to "+most.String())
	}
	return d
}

func (q *query) messageID(name string) (id packet.MessageID) {
	if q.Has(name) && id.UnmarshalText([]byte(q.Get(name))) != nil {
		q.fail(name, `a message id, GUID\NUMBER`)
	}
	return id
}

// buffers hold the bodies of requests and answers.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

const maxPooled = 16 << 20

func newBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) }

func freeBuffer(b *bytes.Buffer) {
	if b.Cap() <= maxPooled {
		b.Reset()
		buffers.Put(b)
	}
}

// readAll believes a stated length only up to the size of a usual batch: past that, memory follows the bytes.
func readAll(r io.Reader, length int64) (*bytes.Buffer, error) {
	b := newBuffer()
	b.Grow(int(min(max(length, 0), maxPooled/2)) + bytes.MinRead)
	_, err := b.ReadFrom(r)
	return b, err
}

// body reads the request's body into a buffer for freeBuffer.
func (c *call) body(limit int64) (*bytes.Buffer, error) {
	if c.request.ContentLength > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	b, err := readAll(http.MaxBytesReader(c.ResponseWriter, c.request.Body, limit), c.request.ContentLength)
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); err != nil && !tooLong {
		err = errInvalid.because("reading the request's body: %v", err)
	}
	return b, err
}

// refuseBody keeps a parameter in the wrong place from being ignored: a commit would then take more than its count.
// It lets pass what some clients send for no body.
func (c *call) refuseBody(parameters []string) error {
	if c.request.ContentLength == 0 {
		return nil
	}
	b, err := c.body(maxSettingsBody)
	if err != nil {
		return err
	}
	defer freeBuffer(b)
	switch string(bytes.Join(bytes.Fields(trimBOM(b.Bytes())), nil)) {
	case "", "{}", "null", `""`:
		return nil
	}
	return errInvalid.because("this route takes no body; its parameters go in the URL: %s", cmp.Or(strings.Join(parameters, ", "), "it has none"))
}

func trimBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\ufeff")) }

// decodeBody reads a JSON body over what value holds, and refuses fields that it lacks.
func decodeBody[T any](c *call, limit int64, value *T) error {
	b, err := c.body(limit)
	if err != nil {
		return err
	}
	defer freeBuffer(b)
	text := skipSpace(trimBOM(b.Bytes()))
	if !utf8.Valid(text) { // encoding/json would replace the bytes in silence
		return errInvalid.because("the request's body is not UTF-8")
	}
	if !bytes.HasPrefix(text, []byte("{")) {
		return errInvalid.because("this route needs a JSON object as its body")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(value); err != nil {
		return errInvalid.because("the request's JSON body: %s", explainJSON(err))
	}
	if len(skipSpace(text[decoder.InputOffset():])) > 0 {
		return errInvalid.because("the request's body goes on after its JSON object")
	}
	return nil
}

// explainJSON leaves out the names of Go's types.
func explainJSON(err error) string {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return strings.TrimPrefix(err.Error(), "json: ")
	}
	want := "a string"
	switch value := reflect.Zero(mismatch.Type); {
	case reflect.PointerTo(mismatch.Type).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()), mismatch.Type == reflect.TypeFor[[]byte]():
	case value.CanInt(), value.CanUint():
		want = "a whole number"
	case value.Kind() == reflect.Bool:
		want = "true or false"
	case value.Kind() == reflect.Slice:
		want = "an array"
	case value.Kind() == reflect.Struct:
		want = "an object"
	}
	field := mismatch.Field[strings.LastIndexByte(mismatch.Field, '.')+1:]
	return fmt.Sprintf("field %q takes %s, not this %.40s", field, want, mismatch.Value)
}
