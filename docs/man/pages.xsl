<?xml version="1.0"?>
<!-- Lays Doxygen's XML out as manual pages: one in man3 for each call, and man7/dat.7.

     Doxygen's own manual pages are one to a header, and doxygen2man drops the text that follows
     any markup. Every request below starts with a line break. Empty lines and spare blanks are
     removed last, except on lines of code, which start with \&. -->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
    xmlns:exsl="http://exslt.org/common" xmlns:str="http://exslt.org/strings"
    extension-element-prefixes="exsl">
  <xsl:output method="text"/>
  <xsl:param name="version"/>

  <xsl:key name="by-id" match="memberdef | compounddef" use="@id"/>
  <xsl:variable name="calls" select="//memberdef[starts-with(name, 'dat_')][@kind = 'function' or param]"/>
  <xsl:variable name="synonyms" select="//memberdef[@kind = 'define'][initializer = $calls/name]"/>
  <!-- Masks only repeat their structure's fields, and Doxygen flattens a union within a structure. -->
  <xsl:variable name="types" select="//memberdef[@kind = 'enum'][not(contains(name, '_MASK'))]
      | //compounddef[@kind = 'struct' or @kind = 'union'][not(.//type[contains(., '@')])]"/>

  <xsl:template match="/">
    <xsl:apply-templates select="$calls | //compounddef[@kind = 'page']" mode="file"/>
    <xsl:for-each select="$synonyms">
      <exsl:document href="man3/{name}.3" method="text">
        <xsl:value-of select="concat('.so man3/', initializer, '.3&#10;')"/>
      </exsl:document>
    </xsl:for-each>
  </xsl:template>

  <xsl:template match="*" mode="file">
    <xsl:variable name="name" select="concat(name, substring('dat', 1, 3 * not(name)))"/>
    <xsl:variable name="section" select="3 + 4 * not(name)"/>
    <xsl:variable name="roff">
      <xsl:value-of select='concat(&apos;.TH &apos;, $name, " ", $section, &apos; "" "Dapple &apos;, $version, &apos;" "DAT Manual"&apos;)'/>
      <xsl:text>&#10;.nr HY 0&#10;.nh&#10;.ds AD l&#10;.ad l</xsl:text>
      <xsl:apply-templates select="." mode="page"/>
    </xsl:variable>
    <exsl:document href="man{$section}/{$name}.{$section}" method="text">
      <xsl:for-each select="str:split($roff, '&#10;')[normalize-space()]">
        <xsl:choose>
          <xsl:when test="starts-with(., '\&amp;')"><xsl:value-of select="."/></xsl:when>
          <xsl:otherwise><xsl:value-of select="normalize-space()"/></xsl:otherwise>
        </xsl:choose>
        <xsl:text>&#10;</xsl:text>
      </xsl:for-each>
    </exsl:document>
  </xsl:template>

  <!-- The overview -->

  <xsl:template match="compounddef" mode="page">
    <xsl:text>&#10;.SH NAME&#10;dat \- the DAT interface for RDMA (uDAPL)&#10;.SH DESCRIPTION</xsl:text>
    <xsl:apply-templates select="detaileddescription/*"/>
    <xsl:text>&#10;.SH CALLS&#10;.PD 0</xsl:text>
    <xsl:for-each select="$calls">
      <xsl:sort select="name"/>
      <xsl:value-of select="concat('&#10;.TP&#10;.BR ', name, ' (3)&#10;')"/>
      <xsl:apply-templates select="briefdescription/para/node()"/>
    </xsl:for-each>
    <xsl:text>&#10;.PD&#10;.SH SEE ALSO&#10;.BR dapple (1),&#10;.BR dat.conf (5)</xsl:text>
  </xsl:template>

  <!-- A call -->

  <xsl:template match="memberdef" mode="page">
    <xsl:variable name="parts" select="detaileddescription/para/*"/>
    <xsl:variable name="brief" select="normalize-space(briefdescription)"/>

    <xsl:value-of select="concat('&#10;.SH NAME&#10;', name)"/>
    <xsl:for-each select="$synonyms[initializer = current()/name]">, <xsl:value-of select="name"/></xsl:for-each>
    <xsl:value-of select="concat(' \- ',
        translate(substring($brief, 1, 1), 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'abcdefghijklmnopqrstuvwxyz'),
        substring($brief, 2, string-length($brief) - 2))"/>
    <xsl:call-template name="synopsis"/>

    <xsl:text>&#10;.SH DESCRIPTION</xsl:text>
    <xsl:apply-templates select="briefdescription/para | detaileddescription/para"/>
    <xsl:if test="$parts[@kind = 'param']">&#10;.SH ARGUMENTS</xsl:if>
    <xsl:apply-templates select="$parts[@kind = 'param']/parameteritem"/>
    <xsl:apply-templates select="$parts[title = 'States']" mode="section"/>
    <xsl:call-template name="results"/>
    <xsl:apply-templates select="$parts[title and title != 'States']" mode="section"/>
    <xsl:call-template name="types"/>

    <xsl:text>&#10;.SH SEE ALSO</xsl:text>
    <xsl:variable name="mentioned" select="detaileddescription//ref[not(ancestor::programlisting)]"/>
    <xsl:for-each select="$calls[@id = $mentioned/@refid][@id != current()/@id]">
      <xsl:sort select="name"/>
      <xsl:value-of select="concat('&#10;.BR ', name, ' (3),')"/>
    </xsl:for-each>
    <xsl:text>&#10;.BR dat (7)</xsl:text>
  </xsl:template>

  <xsl:template name="synopsis">
    <xsl:text>&#10;.SH SYNOPSIS&#10;.nf&#10;.B #include &lt;dat2/</xsl:text>
    <xsl:choose>
      <xsl:when test="contains(location/@file, '/dat_ib_')">dat_ib_extensions.h</xsl:when>
      <xsl:when test="contains(location/@file, '/dat_iw_')">dat_iw_extensions.h</xsl:when>
      <xsl:when test="contains(location/@file, '/dat_registry')">dat_registry.h</xsl:when>
      <xsl:otherwise>udat.h</xsl:otherwise>
    </xsl:choose>
    <xsl:value-of select="concat('>&#10;.PP&#10;\fBDAT_RETURN ', name, '(')"/>
    <!-- A macro's arguments have the types of those of the call behind it. -->
    <xsl:for-each select="param[type] |
        key('by-id', initializer/ref[1]/@refid)/param[declname = current()/param/defname]">
      <xsl:value-of select="concat('&#10;\&amp;    ', str:replace(string(type), ' *', '*'))"/>
      <xsl:if test="declname"><xsl:value-of select="concat(' \fI', declname, '\fB', array)"/></xsl:if>
      <xsl:if test="position() != last()">,</xsl:if>
    </xsl:for-each>
    <xsl:text>);\fR&#10;.fi&#10;.PP&#10;Link with \fB\-ldat2\fR.</xsl:text>
  </xsl:template>

  <!-- The comments leave out that any handle may be stale. -->
  <xsl:template name="results">
    <xsl:variable name="errors" select=".//parameterlist[@kind = 'retval']/parameteritem"/>
    <xsl:variable name="takes-handle" select="param/type[contains(concat(., '$'), '_HANDLE$')]"/>
    <xsl:variable name="more" select="$errors[$takes-handle and parameternamelist/*[1] = 'DAT_INVALID_HANDLE']"/>
    <xsl:text>&#10;.SH RETURN VALUE&#10;\fBDAT_SUCCESS\fR, or an error whose \fBDAT_GET_TYPE\fR() is:</xsl:text>
    <xsl:if test="$takes-handle">
      <xsl:text>&#10;.TP&#10;\fBDAT_INVALID_HANDLE\fR&#10;A handle is null, freed or of the wrong type.&#10;</xsl:text>
      <xsl:apply-templates select="$more/parameterdescription/para/node()"/>
    </xsl:if>
    <xsl:apply-templates select="$errors[count(. | $more) != count($more)]"/>
  </xsl:template>

  <xsl:template match="parameteritem">
    <xsl:for-each select="parameternamelist/parametername">
      <xsl:text>&#10;.T</xsl:text><xsl:value-of select="substring('PQ', 1 + (position() > 1), 1)"/>
      <xsl:choose>
        <xsl:when test="../../../@kind = 'retval'">&#10;\fB</xsl:when>
        <xsl:otherwise>&#10;\fI</xsl:otherwise>
      </xsl:choose>
      <xsl:value-of select="concat(., '\fR')"/>
      <xsl:if test="@direction = 'out'"> (output)</xsl:if>
      <xsl:if test="@direction = 'inout'"> (input and output)</xsl:if>
    </xsl:for-each>
    <xsl:text>&#10;</xsl:text>
    <xsl:apply-templates select="parameterdescription/para/node()"/>
  </xsl:template>

  <!-- The types of the arguments, and those of their fields, three deep. -->
  <xsl:template name="types">
    <xsl:variable name="first" select="$types[@id = current()/param/type/ref/@refid]"/>
    <xsl:variable name="second" select="$types[@id = $first//type/ref/@refid]"/>
    <xsl:variable name="third" select="$types[@id = $second//type/ref/@refid]"/>
    <xsl:variable name="fourth" select="$types[@id = $third//type/ref/@refid]"/>
    <xsl:if test="$first">&#10;.SH TYPES</xsl:if>
    <xsl:for-each select="$first | $second | $third | $fourth">
      <xsl:sort select="2 * not(@id = $first/@id) + not(@id = $second/@id)"/>
      <xsl:value-of select="concat('&#10;.TP 4&#10;\fB', name | compoundname, '\fR (', @kind, ')&#10;')"/>
      <xsl:apply-templates select="(briefdescription | detaileddescription)/para/node()"/>
      <xsl:for-each select="enumvalue | sectiondef/memberdef">
        <xsl:text>&#10;.br&#10;</xsl:text>
        <xsl:if test="type"><xsl:value-of select="concat(str:replace(string(type), ' *', '*'), ' ')"/></xsl:if>
        <xsl:value-of select="concat('\fB', name, '\fR', argsstring, ' ', normalize-space(initializer))"/>
        <xsl:if test="*/para">&#10;.RS 8&#10;<xsl:apply-templates select="*/para/node()"/>&#10;.RE&#10;.in +4n</xsl:if>
      </xsl:for-each>
    </xsl:for-each>
  </xsl:template>

  <!-- Blocks of text -->

  <xsl:template match="sect1 | sect2" name="section">
    <xsl:value-of select="concat('&#10;.S', substring('HS', 1 + boolean(parent::sect1), 1), ' ')"/>
    <xsl:value-of select="translate(title, substring('abcdefghijklmnopqrstuvwxyz', 1, 26 * not(parent::sect1)),
                                    'ABCDEFGHIJKLMNOPQRSTUVWXYZ')"/>
    <xsl:apply-templates select="*[not(self::title)]"/>
  </xsl:template>
  <xsl:template match="*" mode="section"><xsl:call-template name="section"/></xsl:template>
  <xsl:template match="parameterlist | simplesect"/>

  <xsl:template match="para">
    <xsl:if test="node()[normalize-space()][not(self::parameterlist or self::simplesect)]">
      <xsl:if test="preceding-sibling::para or parent::detaileddescription/../name">&#10;.PP</xsl:if>
      <xsl:text>&#10;</xsl:text>
      <xsl:apply-templates/>
    </xsl:if>
  </xsl:template>

  <xsl:template match="itemizedlist | orderedlist">
    <xsl:for-each select="listitem">
      <xsl:text>&#10;.IP </xsl:text>
      <xsl:if test="parent::itemizedlist">\(bu</xsl:if>
      <xsl:if test="parent::orderedlist"><xsl:number format="1."/></xsl:if>
      <xsl:text> 3&#10;</xsl:text>
      <xsl:apply-templates select="para/node()"/>
    </xsl:for-each>
  </xsl:template>

  <xsl:template match="programlisting">
    <xsl:variable name="indent" select="count(codeline[1]/*[1]/sp[not(preceding-sibling::node()[not(self::sp)])])"/>
    <xsl:text>&#10;.EX</xsl:text>
    <xsl:for-each select="codeline">
      <xsl:variable name="line">
        <xsl:for-each select=".//text() | .//sp"><xsl:value-of select="concat(., substring(' ', 1, count(self::sp)))"/></xsl:for-each>
      </xsl:variable>
      <xsl:value-of select="concat('&#10;\&amp;', str:replace(str:replace(substring($line, $indent + 1), '\', '\e'), '-', '\-'))"/>
    </xsl:for-each>
    <xsl:text>&#10;.EE&#10;</xsl:text>
  </xsl:template>

  <!-- A terminal is too narrow for a grid, so each row is a paragraph under its first cell. -->
  <xsl:template match="table">
    <xsl:for-each select="row[position() > 1]">
      <xsl:text>&#10;.TP&#10;</xsl:text>
      <xsl:apply-templates select="entry[1]/para/node()"/>
      <xsl:for-each select="entry[position() > 1][normalize-space()]">
        <xsl:if test="position() > 1">&#10;.br</xsl:if>
        <xsl:text>&#10;</xsl:text>
        <xsl:if test="../entry[3]">
          <xsl:value-of select="concat(normalize-space(../../row[1]/entry[count(current()/preceding-sibling::entry) + 1]), ': ')"/>
        </xsl:if>
        <xsl:apply-templates select="para/node()"/>
      </xsl:for-each>
    </xsl:for-each>
  </xsl:template>

  <!-- Words -->

  <xsl:template match="ref[key('by-id', @refid)[starts-with(name, 'dat_')]]">
    <xsl:value-of select="concat('\fB', key('by-id', @refid)/name, '\fR(3)')"/>
  </xsl:template>

  <xsl:template match="computeroutput[translate(., '*', '') = ancestor::memberdef/param/*] | emphasis">
    <xsl:value-of select="concat('\fI', ., '\fR')"/>
  </xsl:template>

  <xsl:template match="computeroutput | bold">
    <xsl:value-of select="concat('\fB', str:replace(string(.), '-', '\-'), '\fR')"/>
  </xsl:template>

  <!-- DAT's constants and types are bold wherever they stand. -->
  <xsl:template match="text()" name="text">
    <xsl:param name="text" select="str:replace(translate(., '&#10;', ' '), '\', '\e')"/>
    <xsl:variable name="rest" select="substring-after($text, 'DAT_')"/>
    <xsl:variable name="end" select="substring(translate(concat($rest, ' '), 'ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789', ''), 1, 1)"/>
    <xsl:variable name="word" select="substring-before(concat($rest, ' '), $end)"/>
    <xsl:if test="not($rest)"><xsl:value-of select="$text"/></xsl:if>
    <xsl:if test="$rest">
      <xsl:value-of select="concat(substring-before($text, 'DAT_'), '\fBDAT_', $word, '\fR')"/>
      <xsl:call-template name="text">
        <xsl:with-param name="text" select="substring($rest, string-length($word) + 1)"/>
      </xsl:call-template>
    </xsl:if>
  </xsl:template>
</xsl:stylesheet>
