package message

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"
)

// UnmarshalJSON overwrites m with an object as AppendJSON writes it. The body comes from body_base64, or else
// from text. A time limit may also be a string such as "90s". An unknown field or a bad value is an error that
// names the field, and leaves m as it was.
func (m *Message) UnmarshalJSON(data []byte) error {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &members); err != nil {
		return fmt.Errorf("a message must be a JSON object: %w", plain(err))
	}
	if members == nil { // null, which by convention changes nothing
		return nil
	}
	var (
		read Message
		text jsonString
	)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		target := read.member(name, &text)
		if target == nil {
			return fmt.Errorf("a message has no field %.60q", name)
		}
		if value := members[name]; string(value) != "null" {
			if err := json.Unmarshal(value, target); err != nil {
				return fmt.Errorf("field %q: %w", name, plain(err))
			}
		}
	}
	if len(read.Body) == 0 && text != "" {
		if !read.isUTF16() && !utf8.ValidString(string(text)) {
			return errors.New(`field "text": an unpaired surrogate needs body_type 8 or 31`)
		}
		read.SetText(string(text))
	}
	*m = read
	return nil
}

// member returns what encoding/json should fill for a field, or nil if there is no such field.
func (m *Message) member(name string, text *jsonString) any {
	switch name {
	case "id":
		return &m.ID
	case "correlation_id":
		return &m.CorrelationID
	case "class":
		return &m.Class
	case "delivery":
		return &m.Delivery
	case "priority":
		return (*jsonPriority)(&m.Priority)
	case "label":
		return (*jsonString)(&m.Label)
	case "destination":
		return (*jsonString)(&m.Destination)
	case "destinations":
		return (*jsonStrings)(&m.Destinations)
	case "admin_queue":
		return (*jsonString)(&m.AdminQueue)
	case "response_queue":
		return (*jsonString)(&m.ResponseQueue)
	case "ack":
		return &m.Ack
	case "journal":
		return &m.Journal
	case "dead_letter":
		return &m.DeadLetter
	case "trace":
		return &m.Trace
	case "report_queue":
		return &m.ReportQueue
	case "time_to_reach_queue":
		return (*jsonLimit)(&m.TimeToReachQueue)
	case "time_to_be_received":
		return (*jsonLimit)(&m.TimeToBeReceived)
	case "sent_time":
		return (*jsonTime)(&m.SentTime)
	case "arrived_time":
		return (*jsonTime)(&m.ArrivedTime)
	case "lookup_id":
		return (*jsonUint64)(&m.LookupID)
	case "retries":
		return &m.Retries
	case "origin":
		return &m.Origin
	case "sender_sid":
		return (*jsonString)(&m.SenderSID)
	case "signed":
		return &m.Signed
	case "authenticated":
		return &m.Authenticated
	case "sender_certificate":
		return (*jsonString)(&m.SenderCertificate)
	case "sign":
		return &m.Sign
	case "sign_as":
		return (*jsonString)(&m.SignAs)
	case "sealed":
		return &m.Sealed
	case "encrypted":
		return &m.Encrypted
	case "connector_type":
		return &m.ConnectorType
	case "transaction_id":
		return &m.TransactionID
	case "first_in_transaction":
		return &m.FirstInTransaction
	case "last_in_transaction":
		return &m.LastInTransaction
	case "sequence_id":
		return (*jsonUint64)(&m.SequenceID)
	case "sequence_number":
		return &m.SequenceNumber
	case "app_specific":
		return (*jsonInt32)(&m.AppSpecific)
	case "body_type":
		return &m.BodyType
	case "extension_base64":
		return &m.Extension
	case "body_base64":
		return &m.Body
	case "text":
		return text
	}
	return nil
}

// plain rewords an error that would speak of Go types.
func plain(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("cannot be the JSON %.60s", wrong.Value)
	}
	return err
}

type jsonStrings []string

func (s *jsonStrings) UnmarshalJSON(data []byte) error {
	var values []jsonString
	err := json.Unmarshal(data, &values)
	for _, value := range values {
		*s = append(*s, string(value))
	}
	return err
}

type jsonPriority Priority

func (p *jsonPriority) UnmarshalJSON(data []byte) error {
	var level int
	if err := json.Unmarshal(data, &level); err != nil {
		return err
	}
	*p = jsonPriority(PriorityOf(level))
	return Priority(*p).Validate()
}

// jsonUint64 is a number, in quotes or not.
type jsonUint64 uint64

func (n *jsonUint64) UnmarshalJSON(data []byte) error {
	value, err := strconv.ParseUint(string(bytes.Trim(data, `"`)), 10, 64)
	if err != nil {
		return errors.New("must be a whole number of at most 64 bits")
	}
	*n = jsonUint64(value)
	return nil
}

// jsonInt32 may be signed, as .NET's AppSpecific is.
type jsonInt32 uint32

func (n *jsonInt32) UnmarshalJSON(data []byte) error {
	value, err := strconv.ParseInt(string(data), 10, 64)
	if err != nil || value < math.MinInt32 || value > math.MaxUint32 {
		return errors.New("must be a whole number of at most 32 bits")
	}
	*n = jsonInt32(value)
	return nil
}

type jsonTime time.Time

func (t *jsonTime) UnmarshalJSON(data []byte) error {
	var value time.Time
	if err := value.UnmarshalJSON(data); err != nil || value.UTC().Year() < 0 || value.UTC().Year() > 9999 {
		return errors.New(`must be a time such as "2013-10-04T23:03:40Z"`)
	}
	*t = jsonTime(value.UTC())
	return nil
}

type jsonLimit time.Duration

func (l *jsonLimit) UnmarshalJSON(data []byte) error {
	text, isString := bytes.CutPrefix(data, []byte(`"`))
	duration := string(text) + "s"
	if isString {
		duration = string(text[:len(text)-1])
	}
	limit, err := time.ParseDuration(duration)
	if err != nil {
		return errors.New(`must be a number of seconds, or a duration such as "90s"`)
	}
	if string(data) == "-1" {
		limit = NoTime
	}
	if err := checkLimit("limit", limit); err != nil {
		return err
	}
	*l = jsonLimit(limitOf(secondsOf(limit)))
	return nil
}
