package message

import (
	"fmt"
	"strconv"
	"strings"
)

// Delivery is how surely a message arrives.
type Delivery uint8

// The delivery modes.
const (
	Recoverable   Delivery = iota // kept on disk at every step
	Express                       // may be lost in a crash
	Transactional                 // recoverable, and delivered once and in order
)

var deliveryNames = [...]string{Recoverable: "recoverable", Express: "express", Transactional: "transactional"}

// ParseDelivery reads what String returns, in any letter case.
func ParseDelivery(s string) (Delivery, error) {
	for d, name := range deliveryNames {
		if strings.EqualFold(s, name) {
			return Delivery(d), nil
		}
	}
	return 0, fmt.Errorf("%.40q is not express, recoverable or transactional", s)
}

func (d Delivery) String() string {
	if d > Transactional {
		return strconv.Itoa(int(d))
	}
	return deliveryNames[d]
}

// MarshalText implements encoding.TextMarshaler.
func (d Delivery) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Delivery) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDelivery(string(text))
	return err
}
