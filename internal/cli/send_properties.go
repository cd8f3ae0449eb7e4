package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/security"
)

// properties holds the flags of send that describe a message.
type properties struct {
	template           message.Message
	express, tx        bool
	priority           int
	format, extension  string
	nServiceBus, rebus []string
	overrides          []func(*message.Message) // copy the properties that flags gave
	raw                bool
}

func (p *properties) addFlags(cmd *cobra.Command) {
	m, flags := &p.template, cmd.Flags()
	flags.BoolVar(&p.express, "express", false, "send express messages, which a crash may lose (default: recoverable)")
	flags.BoolVar(&p.tx, "tx", false, "send all messages of the command as one transaction")
	flags.StringVar(&m.Label, "label", "", "the label, of at most 249 characters")
	flags.IntVar(&p.priority, "priority", m.Priority.Level(), "from 0 to 7; higher is received first")
	flags.Uint32Var(&m.AppSpecific, "app-specific", 0, "a `number` for the application's use")
	textVar(flags, &m.CorrelationID, "correlation-id", "the `id` of the message that this one answers")
	flags.StringVar(&m.ResponseQueue, "response-queue", "", "the `queue` that answers should go to")
	textVar(flags, &m.Ack, "ack", "the acknowledgment `levels`: full-reach-queue, nack-reach-queue, full-receive, nack-receive")
	flags.StringVar(&m.AdminQueue, "admin-queue", "", "the `queue` that acknowledgments go to")
	flags.BoolVar(&m.Journal, "journal", false, "keep a copy in system$;journal once the message has left this host")
	flags.BoolVar(&m.DeadLetter, "dead-letter", false, "keep the message in a dead-letter queue if it fails")
	flags.BoolVar(&m.Sign, "sign", false, "sign with this host's certificate (see msmq key)")
	flags.StringVar(&m.SignAs, "sign-as", "", "sign in another way than msmq key set says, by these `words`: "+security.SchemeWords)
	flags.BoolVar(&m.Encrypted, "encrypt", false, "encrypt the body for the destination's queue manager, or send nothing")
	flags.DurationVar(&m.TimeToReachQueue, "time-to-reach-queue", 0, "how long it may take to reach its queue (default: no limit)")
	flags.DurationVar(&m.TimeToBeReceived, "time-to-be-received", 0, "how long it may take to be received (default: no limit)")
	flags.StringVar(&p.format, "format", "raw", "how to write the body; see above")
	flags.Uint32Var(&m.BodyType, "body-type", 0, "the body's type `number`, if not that of --format")
	flags.StringVar(&p.extension, "extension", "", "the extension, as `text`")
	flags.BytesBase64Var(&m.Extension, "extension-base64", nil, "the extension, in `base64`")
	flags.StringArrayVar(&p.nServiceBus, "nservicebus-header", nil, "put an NServiceBus header, `KEY=VALUE`, in the extension; repeat for more")
	flags.StringArrayVar(&p.rebus, "rebus-header", nil, "put a Rebus header, `KEY=VALUE`, in the extension; repeat for more")
	textVar(flags, &m.Class, "class", "a connector application's message `class`, such as ack_receive; needs --connector-type")
	textVar(flags, &m.ConnectorType, "connector-type", "the `GUID` of the connector application")
	textVar(flags, &m.ReportQueue, "trace", "ask for report messages in the public queue with this `GUID`")
	cmd.MarkFlagsMutuallyExclusive("express", "tx")
	cmd.MarkFlagsMutuallyExclusive("extension", "extension-base64", "nservicebus-header", "rebus-header")

	var formats []string
	for _, format := range body.Formats() {
		formats = append(formats, format.Name+"\t"+format.Summary)
	}
	_ = cmd.RegisterFlagCompletionFunc("format", fixedWords(formats...)) // the flags exist
	_ = cmd.RegisterFlagCompletionFunc("ack", fixedWords("full-reach-queue", "nack-reach-queue", "full-receive", "nack-receive"))
}

// check completes the template. An import's messages may bring what the flags lack.
func (p *properties) check(cmd *cobra.Command, importing bool) error {
	m, given := &p.template, cmd.Flags().Changed
	switch {
	case m.Ack != 0 && m.AdminQueue == "":
		return misuse("--ack needs --admin-queue, the queue that the acknowledgments go to")
	case m.Class != packet.ClassNormal && m.ConnectorType.IsZero():
		return misuse("--class needs --connector-type: only a connector application may set a class")
	case p.tx && given("priority") && p.priority != 0:
		return misuse("a transactional message has no priority, since it must keep its order")
	case !importing && (given("time-to-reach-queue") && m.TimeToReachQueue <= 0 || given("time-to-be-received") && m.TimeToBeReceived <= 0):
		return misuse("a time limit must be above 0; leave the flag out for no limit")
	}
	if p.express {
		m.Delivery = message.Express
	} else if p.tx {
		m.Delivery = message.Transactional
	}
	m.Priority, m.Trace = message.PriorityOf(p.priority), !m.ReportQueue.IsZero()
	m.Sign = m.Sign || m.SignAs != ""
	if _, err := new(security.Scheme).With(m.SignAs); err != nil {
		return misuse("--sign-as: %w", err)
	}
	format, err := body.LookupFormat(p.format)
	if p.raw = format.Name == "raw"; !given("body-type") {
		m.BodyType = format.BodyType
	}
	if err == nil {
		err = p.setExtension()
	}
	if err == nil {
		err = validate(m)
	}
	if err != nil {
		return misuse("%w", err)
	}
	p.collectOverrides(given)
	return nil
}

func (p *properties) setExtension() (err error) {
	if p.extension != "" {
		p.template.Extension = []byte(p.extension)
	}
	headers, pairs := body.Headers{Kind: body.NServiceBus}, p.nServiceBus
	if len(p.rebus) > 0 {
		headers.Kind, pairs = body.Rebus, p.rebus
	}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found || key == "" {
			return misuse("the header %q is not KEY=VALUE", pair)
		}
		headers.Pairs = append(headers.Pairs, body.Header{Key: key, Value: value})
	}
	if len(pairs) > 0 {
		p.template.Extension, err = body.EncodeHeaders(headers)
	}
	return err
}

func (p *properties) collectOverrides(given func(flag string) bool) {
	t := &p.template
	for flags, override := range map[string]func(*message.Message){
		"express tx":          func(m *message.Message) { m.Delivery = t.Delivery },
		"label":               func(m *message.Message) { m.Label = t.Label },
		"priority":            func(m *message.Message) { m.Priority = t.Priority },
		"app-specific":        func(m *message.Message) { m.AppSpecific = t.AppSpecific },
		"correlation-id":      func(m *message.Message) { m.CorrelationID = t.CorrelationID },
		"response-queue":      func(m *message.Message) { m.ResponseQueue = t.ResponseQueue },
		"ack":                 func(m *message.Message) { m.Ack = t.Ack },
		"admin-queue":         func(m *message.Message) { m.AdminQueue = t.AdminQueue },
		"journal":             func(m *message.Message) { m.Journal = t.Journal },
		"dead-letter":         func(m *message.Message) { m.DeadLetter = t.DeadLetter },
		"time-to-reach-queue": func(m *message.Message) { m.TimeToReachQueue = t.TimeToReachQueue },
		"time-to-be-received": func(m *message.Message) { m.TimeToBeReceived = t.TimeToBeReceived },
		"body-type":           func(m *message.Message) { m.BodyType = t.BodyType },
		"sign sign-as":        func(m *message.Message) { m.Sign, m.SignAs = t.Sign, t.SignAs },
		"encrypt":             func(m *message.Message) { m.Encrypted = m.Encrypted || t.Encrypted }, // no flag exposes a private body
		"class":               func(m *message.Message) { m.Class = t.Class },
		"connector-type":      func(m *message.Message) { m.ConnectorType = t.ConnectorType },
		"trace":               func(m *message.Message) { m.Trace, m.ReportQueue = t.Trace, t.ReportQueue },

		"extension extension-base64 nservicebus-header rebus-header": func(m *message.Message) { m.Extension = t.Extension },
	} {
		if slices.ContainsFunc(strings.Fields(flags), given) {
			p.overrides = append(p.overrides, override)
		}
	}
}

// encode returns the body for a text, which it may alias.
func (p *properties) encode(text []byte) (content []byte, err error) {
	if content = text; !p.raw {
		_, content, err = body.Encode(p.format, text)
	}
	if err == nil && len(content) > packet.MaxSize/2 {
		m := p.template
		m.Body = content
		err = validate(&m)
	}
	return content, err
}
