package packet

import "github.com/msmq/msmq/wire"

const (
	// MaxTransactionID is the largest TransactionHeader.ID.
	MaxTransactionID = 1<<20 - 1

	transactionFixedSize = 20

	txConnector = 1 << 0
	txFinalAck  = 1 << 1
	txFirst     = 1 << 2
	txLast      = 1 << 3
	txIDShift   = 4
)

var transactionFlags = &wire.Format{Kind: wire.KindFlags, Bits: []wire.Bits{
	{Name: "CG", Meaning: "connector GUID", Mask: txConnector},
	{Name: "FA", Meaning: "FinalAck wanted", Mask: txFinalAck},
	{Name: "FM", Meaning: "first in transaction", Mask: txFirst},
	{Name: "LM", Meaning: "last in transaction", Mask: txLast},
	{Name: "ID", Meaning: "transaction", Mask: MaxTransactionID << txIDShift},
}}

// TransactionHeader gives a transactional message its place in a sequence (MS-MQMQ 2.2.20.5).
type TransactionHeader struct {
	FinalAck                 bool   // Flags.FA
	First                    bool   // Flags.FM
	Last                     bool   // Flags.LM
	HasConnectorQM           bool   // Flags.CG
	ID                       uint32 // of the transaction; only the low 20 bits are sent
	TxSequenceID             uint64 // a time stamp in the high half and an ordinal in the low
	TxSequenceNumber         uint32 // from 1
	PreviousTxSequenceNumber uint32 // 0 if there is none
	ConnectorQM              wire.GUID
}

func (h *TransactionHeader) decode(r *wire.Reader) {
	outer := r.Enter("TransactionHeader")
	flags := r.Uint32As("Flags", transactionFlags)
	h.HasConnectorQM, h.FinalAck = flags&txConnector != 0, flags&txFinalAck != 0
	h.First, h.Last = flags&txFirst != 0, flags&txLast != 0
	h.ID = flags >> txIDShift & MaxTransactionID
	h.TxSequenceID = r.Uint64As("TxSequenceID", wire.Hex)
	h.TxSequenceNumber = r.Uint32("TxSequenceNumber")
	h.PreviousTxSequenceNumber = r.Uint32("PreviousTxSequenceNumber")
	if h.HasConnectorQM {
		h.ConnectorQM = r.GUID("ConnectorQMGuid")
	}
	r.Leave(outer)
}

func (h *TransactionHeader) append(dst []byte) []byte {
	dst = le.AppendUint32(dst, h.ID&MaxTransactionID<<txIDShift|
		bit[uint32](h.HasConnectorQM, txConnector)|bit[uint32](h.FinalAck, txFinalAck)|
		bit[uint32](h.First, txFirst)|bit[uint32](h.Last, txLast))
	dst = le.AppendUint64(dst, h.TxSequenceID)
	dst = le.AppendUint32(dst, h.TxSequenceNumber)
	dst = le.AppendUint32(dst, h.PreviousTxSequenceNumber)
	if h.HasConnectorQM {
		dst = append(dst, h.ConnectorQM[:]...)
	}
	return dst
}

func (h *TransactionHeader) size() int {
	if h.HasConnectorQM {
		return transactionFixedSize + len(h.ConnectorQM)
	}
	return transactionFixedSize
}
