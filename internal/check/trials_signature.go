package check

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/security"
)

var signatureTrials = []trial{
	{"signature-order", "A signature's bytes are in little-endian order.", signatureChoice(security.BigEndian)},
	{"signed-queues", "A signature covers each queue as its format name in UTF-16.", signatureChoice(security.WireQueues)},
	{"signed-nulls", "A signature covers the null that ends the label and each format name.", signatureChoice(security.BareText)},
	{"signed-connector", "A signature covers an absent ConnectorType as 16 zero bytes.", signatureChoice(security.NoConnector)},
	{"signed-list", "A 3.0 signature covers each destination of the list in the form that other queues have.", (*run).signedList},
}

// ciphertextTrial runs only if the destination's exchange key is known.
var ciphertextTrial = trial{"signed-body", "A signature covers the clear body, which is encrypted afterwards.", (*run).signedBody}

// signatures is what one search found out, for all the trials of signatures.
type signatures struct {
	signer  security.Identity
	variant security.Variant // the one that the destination accepts
	err     error
}

// signed signs a probe. The certificate is made for the run and comes with no SID, so it needs no directory.
func (s *signatures) signed(scheme security.Scheme) alteration {
	return func(m *packet.UserMessage) error { return security.Sign(m, s.signer, scheme) }
}

// accepted sends a probe for each set of alterations, and reports which entered the queue. A bad signature
// is refused in silence, so a plain probe follows: acknowledgments come in order, and its own is the last.
func (r *run) accepted(ctx context.Context, attempts ...[]alteration) ([]bool, error) {
	probes := make([]*probe, len(attempts))
	for i, alterations := range attempts {
		var err error
		if probes[i], err = r.send(ctx, "signed", r.fits, alterations...); err != nil {
			return nil, err
		}
	}
	if _, err := r.ask(ctx, "control", r.fits); err != nil {
		return nil, err
	}
	entered := make([]bool, len(probes))
	for i, p := range probes {
		entered[i] = view(r, p.arrived)
	}
	return entered, nil
}

// searchSignatures tries every combination of choices, since one wrong choice hides all the others.
func (r *run) searchSignatures(ctx context.Context) *signatures {
	if r.signatures != nil {
		return r.signatures
	}
	s := new(signatures)
	r.signatures = s
	if s.signer, s.err = security.NewIdentity("msmq check", 2048, 6*probeLife); s.err != nil {
		return s
	}
	attempts := [][]alteration{{s.signed(security.Scheme{}), func(m *packet.UserMessage) error {
		m.Properties.ApplicationTag++
		return nil
	}}}
	for _, variant := range security.ClearVariants() {
		attempts = append(attempts, []alteration{s.signed(security.Scheme{Variant: variant})})
	}
	entered, err := r.accepted(ctx, attempts...)
	switch first := slices.Index(entered, true); {
	case err != nil:
		s.err = err
	case first == 0:
		s.err = errors.New("a probe with a wrong signature entered the queue, so the destination checks none")
	case first < 0:
		s.err = fmt.Errorf("the destination took none of %d readings; it may refuse SHA-512, or certificates that are not registered", len(attempts)-1)
	default:
		s.variant = security.ClearVariants()[first-1]
	}
	return s
}

// signatureChoice makes the trial of one choice.
func signatureChoice(choice security.Variant) func(*run, context.Context) finding {
	return func(r *run, ctx context.Context) finding {
		switch s := r.searchSignatures(ctx); {
		case s.err != nil:
			return Undetermined.because("%v", s.err)
		case s.variant&choice != 0:
			return Contradicted.because("the destination took only another reading: run msmq key set --sign-as %s", s.variant)
		}
		return Confirmed.because("a probe signed this way entered the queue, and one with a wrong signature did not")
	}
}

// eitherWay confirms a reading if a probe made that way enters the queue, and contradicts it if only the other does.
func (r *run) eitherWay(ctx context.Context, way func(s *signatures, other bool) []alteration, otherWay string) finding {
	s := r.searchSignatures(ctx)
	if s.err != nil {
		return Undetermined.because("%v", s.err)
	}
	switch entered, err := r.accepted(ctx, way(s, false), way(s, true)); {
	case err != nil:
		return Undetermined.because("%v", err)
	case entered[0]:
		return Confirmed.because("a probe made this way entered the queue")
	case entered[1]:
		return Contradicted.because("the destination took only a probe with %s", otherWay)
	}
	return Undetermined.because("the destination took neither this reading nor one with %s", otherWay)
}

func (r *run) signedList(ctx context.Context) finding {
	return r.eitherWay(ctx, func(s *signatures, other bool) []alteration {
		scheme := security.Scheme{Version: security.V3, Variant: s.variant}
		if other {
			scheme.Variant ^= security.WireQueues
		}
		return []alteration{s.signed(scheme)}
	}, "the other form of queue names")
}

func (r *run) signedBody(ctx context.Context) finding {
	encrypted := func(m *packet.UserMessage) error {
		key, err := security.NewSessionKey(r.ExchangeKey, packet.EncryptionAES256)
		if err == nil {
			key.Encrypt(m)
		}
		return err
	}
	return r.eitherWay(ctx, func(s *signatures, other bool) []alteration {
		signed := s.signed(security.Scheme{Variant: s.variant})
		if other {
			return []alteration{encrypted, signed}
		}
		return []alteration{signed, encrypted}
	}, "its ciphertext signed: add sign-ciphertext to msmq key set --sign-as")
}
