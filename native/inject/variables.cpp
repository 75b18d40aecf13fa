#include "variables.h"

#include <elf.h>

#include <cstring>
#include <stdexcept>

#include "../core/names.h"

namespace kl::inject {
namespace {

constexpr uint64_t kMaxInitialBytes = 1 << 20;

template <class Part>
Part part_at(std::string_view cubin, uint64_t offset) {
  const std::string_view bytes = cubin.substr(offset, sizeof(Part));
  if (bytes.size() < sizeof(Part)) throw std::out_of_range("cubin");
  Part part;
  std::memcpy(&part, bytes.data(), sizeof part);
  return part;
}

std::optional<Variables> read(std::string_view cubin, const std::string& qualified_name) {
  const auto header = part_at<Elf64_Ehdr>(cubin, 0);
  const auto section_at = [&](uint64_t index) {
    return part_at<Elf64_Shdr>(cubin, header.e_shoff + index * header.e_shentsize);
  };
  const auto text_at = [&](uint64_t table, uint64_t offset) {
    const std::string_view rest = cubin.substr(section_at(table).sh_offset + offset);
    return std::string(rest.substr(0, rest.find('\0')));
  };
  const std::string last_name = qualified_name.substr(qualified_name.rfind(':') + 1);
  Variables variables;
  bool has_kernel = false;
  for (unsigned index = 0; index < header.e_shnum; index++) {
    const Elf64_Shdr table = section_at(index);
    for (uint64_t at = 0; table.sh_type == SHT_SYMTAB && at < table.sh_size;
         at += sizeof(Elf64_Sym)) {
      const auto symbol = part_at<Elf64_Sym>(cubin, table.sh_offset + at);
      if (symbol.st_size == 0 || symbol.st_shndx >= header.e_shnum) continue;
      const std::string name = text_at(table.sh_link, symbol.st_name);
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) {
        has_kernel |= name.find(last_name) != std::string::npos &&
                      qualified_name_in(demangled(name.c_str())) == qualified_name;
        continue;
      }
      const Elf64_Shdr section = section_at(symbol.st_shndx);
      const std::string space = text_at(header.e_shstrndx, section.sh_name);
      const bool is_zero = space == ".nv.global";
      if (!is_zero && space != ".nv.global.init" && space != ".nv.constant3") continue;
      std::optional<std::string>& initial = variables[name];
      if (symbol.st_size > kMaxInitialBytes) continue;
      initial =
          is_zero ? std::string(symbol.st_size, '\0')
                  : std::string(cubin.substr(section.sh_offset + symbol.st_value, symbol.st_size));
    }
  }
  return has_kernel ? std::optional(variables) : std::nullopt;
}

}  // namespace

std::optional<Variables> variables_in(std::string_view cubin, const std::string& qualified_name) {
  try {
    return cubin.substr(0, SELFMAG) == ELFMAG ? read(cubin, qualified_name) : std::nullopt;
  } catch (const std::out_of_range&) {
    return std::nullopt;
  }
}

}  // namespace kl::inject
