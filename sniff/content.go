package sniff

import (
	"cmp"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/packet"
)

// Content is a message's body and Extension in readable form. Its text is the sender's, and not escaped.
type Content struct {
	Body    body.Decoded
	Headers body.Headers
	// Err says why the body or the headers cannot be read.
	Err error
}

// ContentOf decodes what a message carries. An encrypted body is just bytes.
func ContentOf(m *packet.UserMessage) Content {
	c := Content{Body: body.Decoded{Format: body.Bytes}}
	var bodyErr, headersErr error
	if p := &m.Properties; !m.Security.Encrypted && len(p.MessageBody) > 0 {
		c.Body, bodyErr = body.Decode(p.BodyType, p.MessageBody)
	}
	c.Headers, headersErr = body.DecodeHeaders(m.Properties.ExtensionData)
	c.Err = cmp.Or(bodyErr, headersErr)
	return c
}
