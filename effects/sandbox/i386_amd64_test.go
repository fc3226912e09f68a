package sandbox

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// i386Program makes one call with one argument, and exits with its error number.
func i386Program(call, arg byte) string {
	const base, headerSize, segmentSize = 0x0804_8000, 52, 32
	code := []byte{
		0xb8, call, 0, 0, 0, 0xbb, arg, 0, 0, 0, 0xcd, 0x80, // mov eax, call; mov ebx, arg; int 0x80
		0xf7, 0xd8, 0x89, 0xc3, 0xb8, 1, 0, 0, 0, 0xcd, 0x80, // neg eax; mov ebx, eax; mov eax, exit; int 0x80
	}
	size := uint32(headerSize + segmentSize + len(code))
	image := must.Get(binary.Append(nil, binary.LittleEndian, struct {
		Header  elf.Header32
		Segment elf.Prog32
	}{
		elf.Header32{
			Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', 1, 1, 1}, Type: uint16(elf.ET_EXEC), Machine: uint16(elf.EM_386), Version: 1,
			Entry: base + headerSize + segmentSize, Phoff: headerSize, Ehsize: headerSize, Phentsize: segmentSize, Phnum: 1,
		},
		elf.Prog32{Type: uint32(elf.PT_LOAD), Vaddr: base, Filesz: size, Memsz: size, Flags: uint32(elf.PF_R | elf.PF_X)},
	}))
	return string(append(image, code...))
}

func TestEveryRuleHasA32BitForm(t *testing.T) {
	_, ok := forI386(slices.Concat(commonRules, socketRules, signalRules()))
	must.Equal(t, "whether the rules can be translated", ok, true)
	_, ok = forI386([]rule{{call: unix.SYS_REBOOT, action: deny}})
	must.Equal(t, "whether an unknown call can be", ok, false)
}

func Test32BitProgramsRunUnderTheSameRules(t *testing.T) {
	const closeCall, mountCall, socketcall = 6, 21, 102
	atEachLevel(t, func(t *testing.T, _ string, options Options) {
		options.ClosedNetwork = true
		sh := startShell(t, options, Program{})
		for call, want := range map[byte]unix.Errno{closeCall: unix.EBADF, mountCall: unix.EPERM, socketcall: unix.EPERM} {
			path := write(t, fmt.Sprint(options.Workspace, "/call", call), i386Program(call, 99))
			if outside := exec.Command(path); outside.Run() != nil && outside.ProcessState == nil {
				want = exitNotStarted // This kernel runs no 32-bit program anywhere.
			}
			must.Equal(t, path, sh.succeeds(path+" 2>/dev/null; echo $?"), fmt.Sprint(int(want)))
		}
	})
}
