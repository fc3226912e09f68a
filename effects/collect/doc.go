// Package collect holds the binary's trusted modes: the two BuildTest collectors
// and the workspace flush. They run beside untrusted files, start no session,
// call no owner, and cannot reach the Copilot SDK.
//
// # Requests
//
// A request is JSON of at most 64 KiB in base64url, with no unknown member: operationId,
// immutableHash, requestFingerprint, checkpoint, workspaceMountPath, and outputs of
// {name, relativePath, required, maximumBytes}. The output collector adds maximumTotalBytes,
// and the workspace collector preparingWorkspace and source, which pins the seed.
//
// A receipt is one line of JSON. It echoes the first four, and gives each output's
// exists, capturedBytes and capturedSha256. The output collector's manifestSha256 covers
// the rest of its receipt, less each output's two collector members, escaped as .NET escapes JSON.
//
// # Steps of the workspace collector
//
//	prepare  reads the seed, makes buildtest-ID/repository, and prints a receipt
//	hold     prints prepare's receipt if preparingWorkspace, or else waits for SIGTERM
//	capture  reads the seed, seals the repository, and prints a receipt
//	export   prints the sealed document, once stdin has ended or after a second
//
// All but hold first print "AWPODIO2 podUid requestFingerprint" and a newline. A repeated
// step prints its first receipt. Results are kept in AgentHost__PrivateStateDirectory, or /state,
// and only export may read them. Prepare uses a folder from the same seed as it stands,
// and refuses any other. Git never runs in the workspace, so its hooks and settings have no effect.
//
// # Formats
//
// Numbers are big-endian.
//
//	seed      "AWSEED02" | 3 × length (4) | manifest | Git bundle | package
//	package   "AWSCAP01" | count (4) | count × (length (8) | bytes), in the manifest's order
//	document  "AWSCAPT2" | 2 × length (4) | length (8) | manifest | patch | package
//
// The manifest is JSON that lists files of {path, mode, sha256, byteLength} in UTF-16 order.
// The bundle uses SHA-1, holds the base commit and needs no other object. The patch is a binary
// Git diff from that commit, with no renames. A document that the first release sealed starts
// with "AWSEAL02". Package workspace defines the hash that a flush prints.
//
// # Our own choices
//
// Agentweaver's behaviour is unknown to us, or it has none, for: the flush mode, the state
// directory, AGENTHOST_COLLECTOR_EXPLAIN, a fingerprint's alphabet, the limits on receipts,
// bundles, entries and paths, renames in a patch, and in part which fault gets which code.
package collect
