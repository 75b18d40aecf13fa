#include "imports.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "../core/error.h"

namespace kl {
namespace {

// The linker may have made the table of addresses read-only.
void overwrite(uintptr_t address, void* value) {
  const uintptr_t page_bytes = sysconf(_SC_PAGESIZE);
  void* page = reinterpret_cast<void*>(address & ~(page_bytes - 1));
  if (mprotect(page, page_bytes, PROT_READ | PROT_WRITE) != 0) {
    throw Error("KL_INTERNAL", std::strerror(errno));
  }
  *reinterpret_cast<void**>(address) = value;
}

}  // namespace

void redirect_imports(void* library, const std::map<std::string, void*>& replacements) {
  link_map* map;
  if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) throw Error("KL_INTERNAL", dlerror());
  // The loader has turned the addresses among these entries into absolute ones.
  std::map<Elf64_Sxword, uintptr_t> entries;
  for (const Elf64_Dyn* entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
    entries[entry->d_tag] = entry->d_un.d_val;
  }
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(entries[DT_SYMTAB]);
  const auto* names = reinterpret_cast<const char*>(entries[DT_STRTAB]);
  for (const auto& [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
    const auto* relocations = reinterpret_cast<const Elf64_Rela*>(entries[table]);
    for (size_t i = 0; i < entries[size] / sizeof(Elf64_Rela); i++) {
      const auto found =
          replacements.find(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name);
      if (found != replacements.end())
        overwrite(map->l_addr + relocations[i].r_offset, found->second);
    }
  }
}

}  // namespace kl
