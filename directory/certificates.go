package directory

import (
	"crypto/md5"
	"encoding/binary"

	"github.com/msmq/msmq/wire"
)

// ParseCertificates returns the certificates in an MQUSERSIGNCERTS (MS-MQMQ 2.2.21). They alias b.
func ParseCertificates(b []byte) (certificates [][]byte, _ error) {
	r := wire.NewReader(b, nil)
	r.Enter("MQUSERSIGNCERTS")
	for count := r.Uint32("CertificateCount"); count > 0 && r.Err() == nil; count-- {
		r.Skip("Digest", md5.Size)
		r.GUID("Identifier")
		certificates = append(certificates, r.Bytes("Certificate", r.Uint32("CertificateLength")))
	}
	if err := r.Err(); err != nil {
		return nil, err
	}
	return certificates, nil
}

// AddCertificate returns an MQUSERSIGNCERTS with one more certificate, and that one's digest. An empty
// list has none. The format fixes MD5, which only labels the entry: trust compares whole certificates.
func AddCertificate(list, der []byte) (longer, digest []byte, _ error) {
	const countSize = 4
	le := binary.LittleEndian
	if len(list) == 0 {
		list = make([]byte, countSize)
	}
	certificates, err := ParseCertificates(list)
	if err != nil {
		return nil, nil, err
	}
	// The new one goes first, since bytes may follow the last of the others.
	sum, id := md5.Sum(der), wire.NewGUID()
	longer = append(append(le.AppendUint32(nil, uint32(len(certificates)+1)), sum[:]...), id[:]...)
	return append(append(le.AppendUint32(longer, uint32(len(der))), der...), list[countSize:]...), sum[:], nil
}
