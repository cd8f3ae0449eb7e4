// Package security signs, verifies, encrypts and decrypts MSMQ messages (MS-MQMQ 2.2.20.6 and 2.5;
// MS-MQQB 2.4, 3.1.5.8.3, 3.1.7.1.4 and 3.1.7.1.5).
//
// A [Guard] does all four for a queue manager, with the keys of a [Folder] and, if there is one, a
// [Directory]. [Sign], [Verify], [SessionKey] and [Decrypter] are its parts, and work alone.
//
// Functions that change a packet replace its slices, and never write to the bytes that it aliases.
// Guard, Folder and Decrypter are safe for concurrent use, and hold no lock during an RSA operation
// on a message.
package security
