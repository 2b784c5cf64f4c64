// Says which kernel and lane went wrong.
#include <cxxabi.h>
#include <link.h>

#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <vector>

#include "block.hpp"

namespace cohort::emulator::detail {
namespace {

template <class T>
std::vector<T> read_array(std::FILE* file, std::size_t offset, std::size_t count) {
  std::vector<T> items(count);
  if (std::fseek(file, static_cast<long>(offset), SEEK_SET) != 0) return {};
  items.resize(std::fread(items.data(), sizeof(T), count, file));
  return items;
}

// dladdr sees exported symbols only, and a kernel is rarely one.
std::string find_symbol(const char* path, std::uintptr_t address) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path, "rb"), std::fclose);
  if (!file) return {};
  const auto header = read_array<Elf64_Ehdr>(file.get(), 0, 1);
  if (header.empty()) return {};
  const auto sections = read_array<Elf64_Shdr>(file.get(), header[0].e_shoff, header[0].e_shnum);
  for (const Elf64_Shdr& table : sections) {
    if (table.sh_type != SHT_SYMTAB || table.sh_link >= sections.size()) continue;
    const Elf64_Shdr& strings = sections[table.sh_link];
    const auto names = read_array<char>(file.get(), strings.sh_offset, strings.sh_size);
    const std::size_t count = table.sh_size / sizeof(Elf64_Sym);
    for (const Elf64_Sym& symbol : read_array<Elf64_Sym>(file.get(), table.sh_offset, count)) {
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_value == address &&
          symbol.st_name < names.size())
        return &names[symbol.st_name];
    }
  }
  return {};
}

void print_failure(const char* message) {
  const Block* block = running;
  if (block == nullptr) {
    std::fprintf(stderr, "cohort emulator: %s\n", message);
    return;
  }
  const std::string name = function_name(block->launch->kernel, block->launch->spelling);
  std::fprintf(stderr,
               "cohort emulator: %s\n  in kernel %s\n"
               "  at block (%u, %u, %u), wave %d, lane %d, on %s with seed %llu\n",
               message, name.c_str(), blockIdx.x, blockIdx.y, blockIdx.z, block->wave->index,
               block->lane, chip.name, static_cast<unsigned long long>(block->seed));
}

struct sigaction earlier_actions[NSIG];

// Faults are synchronous and kernels hold no locks, so the handler may print. When it returns, the
// instruction faults again into whatever handled the signal before.
void on_fault(int signal, siginfo_t* info, void* /*context*/) {
  if (running != nullptr) {
    char message[128];
    const char* what = signal == SIGFPE                        ? "integer division by zero"
                       : signal == SIGILL || signal == SIGTRAP ? "trap"
                                                               : "invalid memory access";
    std::snprintf(message, sizeof message, "%s at %p", what, info->si_addr);
    print_failure(message);
  }
  sigaction(signal, &earlier_actions[signal], nullptr);
  if (info->si_code <= 0 || signal == SIGTRAP) std::raise(signal);  // These do not repeat.
}

// Lets the handler run when a lane has overflowed its stack.
class SignalStack {
 public:
  SignalStack() {
    stack_t present{};
    sigaltstack(nullptr, &present);
    if ((present.ss_flags & SS_DISABLE) == 0) return;
    const stack_t ours{.ss_sp = memory_.begin(), .ss_flags = 0, .ss_size = memory_.size()};
    installed_ = sigaltstack(&ours, nullptr) == 0;
  }
  ~SignalStack() {
    const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
    if (installed_) sigaltstack(&none, nullptr);
  }

 private:
  Pages memory_{1 << 20};
  bool installed_ = false;
};

}  // namespace

std::string function_name(const void* address, const char* spelling) {
  Dl_info info;
  link_map* object = nullptr;
  if (dladdr1(address, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0)
    return spelling;
  const std::string symbol =
      find_symbol(object->l_name[0] != '\0' ? object->l_name : "/proc/self/exe",
                  reinterpret_cast<std::uintptr_t>(address) - object->l_addr);
  if (symbol.empty()) return spelling;
  const std::unique_ptr<char, void (*)(void*)> readable(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return readable ? readable.get() : std::string(spelling) + ", symbol " + symbol;
}

void fail(const char* format, ...) {
  char message[512];
  std::va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  print_failure(message);
  std::abort();
}

void watch_for_faults() {
  thread_local const SignalStack stack;
  static std::once_flag once;
  std::call_once(once, [] {
    struct sigaction action{};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE})
      sigaction(signal, &action, &earlier_actions[signal]);
  });
}

}  // namespace cohort::emulator::detail
