// Package collect holds the binary's trusted modes: the two BuildTest collectors
// and the workspace flush. They run beside untrusted files, start no session,
// call no owner, and cannot reach the Copilot SDK.
//
// # Requests
//
// A request is JSON of at most 64 KiB in base64url, with no unknown member: operationId,
// immutableHash, requestFingerprint, checkpoint, workspaceMountPath, and outputs of
// {name, relativePath, required, maximumBytes}. The checkpoint has the texts projectId, runId,
// sessionId, checkpointId, workPlanId, stepId and acceptedSelectionHash, and the numbers
// checkpointRevision, decisionStateVersion and executionFence. The output collector adds
// maximumTotalBytes. The workspace collector adds preparingWorkspace and source, which names the
// workspace, branch, base commit and baseline tree, and pins the seed by its hash and length.
//
// The operation's ID is a UUID, and may not come again with another request or pod. The hash is
// "sha256:" and 64 lowercase hex digits, and the fingerprint has only letters, digits and "._:-".
// The 1 to 32 outputs have unique names of up to 128 characters, and unique paths of up to 512,
// with no backslash, colon or control character and no empty, "." or ".." segment.
//
// # Receipts
//
// A receipt is one line of JSON, of at most 64 KiB, and echoes the request's first four members.
// Each of its outputs has collectorPodUid, collectorContainerName, the requested members, exists,
// capturedBytes and capturedSha256. A file over its limit is refused, never cut.
//
// The output collector, whose container is buildtest-collector, adds contractVersion 1, collectorPodUid,
// collectorContainerName, outputs and manifestSha256. That hash covers the rest of the receipt, less each
// output's two collector members, escaped as .NET escapes JSON.
//
// The workspace collector, whose container is buildtest-workspace-collector, adds podUid,
// repositoryRelativePath and seedSha256. Prepare adds baselineTreeSha. Capture adds outputTreeSha,
// outputs, and …Sha256 and …ByteLength for document, manifest, patch and package.
//
// # Steps of the workspace collector
//
//	prepare  reads the seed, makes buildtest-ID/repository, and prints a receipt
//	hold     prints prepare's receipt if preparingWorkspace, or else waits for SIGTERM
//	capture  reads the seed, seals the repository, and prints a receipt
//	export   prints the sealed document, once stdin has ended or after a second
//
// ID is the first 32 hex digits of the SHA-256 of the tenant, project, run and workspace IDs, joined by NUL.
// Exactly the seed's length is read, so stdin may stay open. Prepare leaves the branch at the base commit,
// and the baseline's files in the index and the working tree. Capture skips the top .git and empty
// directories, and fails if a required output is missing. Export waits since Environment must get the
// first line alone.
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
// The manifest is JSON with contractVersion 2, workspaceId, runId, repositoryId, resourceGeneration,
// workspaceIncarnationId, branchName, baseSha, outputTreeSha, and files of {path, mode, sha256, byteLength}
// in UTF-16 order. A mode is "100644" or "100755".
// The bundle uses SHA-1, holds the base commit and needs no other object. The patch is a binary
// Git diff from that commit, with no renames. A document that the first release sealed starts
// with "AWSEAL02". Package workspace defines the hash that a flush prints.
//
// A manifest may have 32 MiB, and a bundle 512 MiB. A tree may have 100,000 files and directories,
// and a path 16 KiB and 1,024 levels.
//
// # Our own choices
//
// Agentweaver's behaviour is unknown to us, or it has none, for: the flush mode, the state
// directory, AGENTHOST_COLLECTOR_EXPLAIN, a fingerprint's alphabet, the limits on receipts,
// bundles, entries and paths, renames in a patch, and in part which fault gets which code.
package collect
