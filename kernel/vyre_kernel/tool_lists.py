"""Agents' tool lists, which are ordinary grants."""

from collections.abc import Iterable

from vyre_kernel.access import Access
from vyre_kernel.errors import Invalid
from vyre_kernel.grants import Grant
from vyre_kernel.kinds import CALL
from vyre_kernel.tools import Tool, Toolbox
from vyre_kernel.transaction import Work
from vyre_kernel.values import new_id

SHARE = "share_"  # Begins the id of a grant that a person gave, and that no tool list replaces.


class ToolLists:
    def __init__(self, access: Access, tools: Toolbox) -> None:
        self._access, self._tools = access, tools

    def of(self, agent: str) -> list[str]:
        listed = self._access.policy.index.get((agent, CALL), {})
        tools = self._tools.by_name.values()
        return sorted(tool.name for tool in tools if tool.listing.resource in listed)

    def default(self) -> list[str]:
        return sorted(tool.name for tool in self._tools.by_name.values() if tool.default)

    def resolve(self, names: Iterable[str]) -> list[Tool]:
        found = []
        for name in sorted(set(names)):
            tool = self._tools.by_name.get(name) or self._tools.by_flat_name.get(name)
            if tool is None or tool.internal:
                raise Invalid(f"tools: there is no tool {name}. See `vyre tools`.")
            if tool.for_people:
                raise Invalid(f"tools: {name} is for people only.")
            found.append(tool)
        return found

    async def replace(self, work: Work, agent: str, tools: Iterable[Tool]) -> None:
        listed = f"SELECT id FROM grants WHERE subject = ? AND id NOT GLOB '{SHARE}*'"
        await self._access.revoke(work, [row[0] for row in await work.db.rows(listed, agent)])
        await self.extend(work, agent, tools)

    async def extend(self, work: Work, agent: str, tools: Iterable[Tool]) -> None:
        """Lets the agent call each tool, and touch what that tool touches.

        An agent that has a share of some part of that stays confined to its shares.
        """
        shares = f"SELECT resource FROM grants WHERE subject = ? AND id GLOB '{SHARE}*'"
        confined = {row[0].partition("/")[0] for row in await work.db.rows(shares, agent)}
        grants = []
        for tool in tools:
            listed = Grant(new_id("g_"), agent, frozenset({CALL}), tool.listing.resource)
            actions = frozenset({tool.kind.value})
            reach = Grant(new_id("g_"), agent, actions, tool.reach, conditions=tool.conditions)
            grants.append(listed)
            if tool.reach.partition("/")[0] in confined:
                continue
            grants.append(reach)
            for kind, resource in tool.also:
                if resource.partition("/")[0] not in confined:
                    grants.append(Grant(new_id("g_"), agent, frozenset({kind.value}), resource))
        await self._access.grant(work, *grants)
