package guests

var (
	sodium  = []string{"-lsodium"}
	openssl = []string{"-lcrypto"}
)

var catalog = []Guest{
	{Name: "cswap", Description: "a constant-time swap for each key bit", Key: KeyRaw32, BenchRounds: 1},
	{Name: "eddsa", Description: "libsodium Ed25519, without the shared driver", Libs: sodium, Key: KeyRaw32, BenchRounds: 4000},
	{Name: "ecdh", Description: "OpenSSL's generic ladder on secp384r1", Libs: openssl, Key: KeyRaw32, BenchRounds: 100},
}
