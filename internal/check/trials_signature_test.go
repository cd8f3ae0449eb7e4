package check

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/security/securitytest"
)

func TestSignatureTrialsFindTheDestinationsReading(t *testing.T) {
	t.Parallel()
	for variant, want := range map[security.Variant][]string{
		security.BigEndian | security.NoConnector:                         {"signature-order", "signed-connector"},
		security.WireQueues | security.BareText | security.SignCiphertext: {"signed-queues", "signed-nulls", "signed-body"},
	} {
		runSimulated(t, variant.String(), func(t *testing.T) {
			b, keys := newBench(t, "plain"), securitytest.Folder(t, "bob")
			require.NoError(t, keys.SetSettings(security.Settings{Scheme: security.Scheme{Variant: variant}}))
			b.serve(qm.Options{Keys: keys})
			b.Full, b.ExchangeKey = true, &securitytest.ExchangeKey(t, "bob").PublicKey
			b.trials = append([]trial{ciphertextTrial}, signatureTrials...)
			report := b.run()
			var contradicted []string
			for _, trial := range report.Trials {
				if trial.Verdict != Confirmed {
					assert.Equal(t, Contradicted, trial.Verdict, trial.Detail)
					contradicted = append(contradicted, trial.Name)
				}
			}
			assert.ElementsMatch(t, want, contradicted)
		})
	}
}

func TestADestinationThatChecksNoSignatureConfirmsNothing(t *testing.T) {
	simulated(t, func(t *testing.T) {
		b := newBench(t, "plain")
		b.serve(qm.Options{})
		b.tamper(func(p *packet.Packet, _ bool) bool {
			p.Message.HasSecurity = false
			return true
		})
		found := b.try("signature-order")
		assert.Equal(t, Undetermined, found.Verdict)
		assert.Contains(t, found.Detail, "checks none")
	})
}
